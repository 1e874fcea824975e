"""The whole draft policy as one YAML file: exporting it, and applying one."""
