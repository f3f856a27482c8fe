from equipoise.study.layout import pipeline_files  # noqa: F401  (until the tests have moved)
