"""The largest inputs that fastrec takes. Each lies above what users bring and is checked before memory is spent."""

MAX_PIXELS = 2**30
MAX_IMAGE_SIDE = 2**20
MAX_LANDMARKS = 1_000
MAX_PARTICLES = 100_000
MAX_ACCUMULATOR_CELLS = 2**30
MAX_CLASSES = 255
MAX_MODEL_BYTES = 2**30
MAX_ANNOTATION_BYTES = 2**30
MAX_XML_DEPTH = 100
