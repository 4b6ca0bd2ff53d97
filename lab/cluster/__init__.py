"""A cluster of modelled ConnectX adapters, with no guest. See docs/adapter-model.md."""
