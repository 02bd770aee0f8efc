"""Package specs, registries and installs."""
