"""What the pytest plugin needs once a conformance test exists."""
