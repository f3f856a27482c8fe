from equipoise.pipeline.run import upgrade  # noqa: F401  (until the tests have moved)
