"""The commands as functions: one module each, shared by the CLI and `import trapline`."""
