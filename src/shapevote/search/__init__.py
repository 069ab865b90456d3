"""Running a model: detector, stages, chain and confidence."""
