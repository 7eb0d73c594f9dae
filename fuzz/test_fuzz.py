"""The campaign that `tox -e fuzz` spreads with pytest-xdist."""

import conv_spec

test_tensorflow = conv_spec.conformance_tests("tensorflow")
