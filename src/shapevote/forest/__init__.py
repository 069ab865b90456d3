"""Features, flat-array trees, and the kernels that grow them and cast votes."""
