"""From images to embeddings: detection, alignment, quality, embedding and tracking.

`pipeline.FacePipeline` combines the stages. The modules `cache`, `overrides`, `protocols`,
`pipeline`, `geometry`, `jpeg` and `embedders.specs` import without OpenCV, for the quick commands.
"""
