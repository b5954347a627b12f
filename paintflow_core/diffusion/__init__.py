"""The paper's diffusion model (Eq. 1, 3-7 and 9). Importing this package does not import torch; `load` does."""

MANIFEST = "paintflow.json"  # what makes a folder a weights folder
