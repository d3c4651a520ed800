"""Export a policy as one ONNX file, and check it against SB3."""
