"""Trained networks: reads them, and compares them with the spec layer by layer."""

from conv_spec.models.loading import layer_calls, load_model
from conv_spec.models.mnist import MnistRecord, mnist_record

__all__ = ["MnistRecord", "layer_calls", "load_model", "mnist_record"]
