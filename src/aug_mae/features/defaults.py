"""Every threshold, width and weight by which the default recipe chooses its blocks.

Only fitting reads them, and a checkpoint stores what they led to. So a change here alters new
models and no stored one. A block's weight is its standard deviation over all of its columns, where
that of the features, or without features that of the spectral embedding, is 1.
"""

# The whole input
COLUMN_DEVIATION = 0.5  # Of the mean column that the encoder reads.

# Reducers
FEW_COLUMNS = 64  # Up to this many are only standardised. More go through an SVD.
MAX_WIDTH = 256
EXPONENT = 0.5  # An SVD component is multiplied by its standard deviation to this power.
MIN_RELATIVE_DEVIATION = 0.2  # Keeps a rare category from growing to the size of a full column.
MIN_NEGATIVE_SHARE = 0.2  # Of the squared values. Above it, columns are measurements, not counts.
MIN_NONZERO_ROWS = 20
ANCHOR_COUNT = 2048

# The user's features
FEATURE_EXPONENT = 0.75
CONTEXT_WEIGHT = 0.5
OWN_WEIGHT_OF_FEW_FEATURES = 0.5

# Smoothing, by feature homophily
LOW_HOMOPHILY = 0.08  # Up to here there is none.
HIGH_HOMOPHILY = 0.2  # From here on it is at its strongest.
MAX_SMOOTHING = 0.75
SMOOTHING_WITHOUT_FEATURES = 0.5

# Features that are noise: words that correlate neither with each other nor with the edges
MIN_WORD_CORRELATION = 0.05  # Unrelated words give up to 0.015, and abstracts 0.2 or more.
NOISE_TEST_MIN_ROWS = 200  # With fewer, real texts may look unrelated by chance.
NOISE_TEST_MAX_ROWS = 4000
NOISE_WEIGHT = 0.15
DEGREE_WEIGHT_BESIDE_NOISE = 0.3

# Degrees and the spectral embedding
DEGREE_WEIGHT = 0.15
SPECTRAL_WEIGHT = 0.25
WALK_MIN_NODES = 50_000  # From here on, the whitened walk takes the eigenvectors' place.
WALK_STEPS = 60
NODES_PER_EIGENVECTOR = 100  # Twice as many if there are features.
USUAL_EIGENVECTORS = 64
MAX_EIGENVECTORS = 192
MIN_EIGENVECTORS_BESIDE_FEATURES = 32
MAX_EIGENVECTORS_BESIDE_FEATURES = 160  # Less two for each feature.
MAX_BYPASS_WIDTH = 176

# Neighbours' means of a table's columns
MEANS_WIDTH_OF_FEW_COLUMNS = 32
MEANS_WIDTH_OF_MANY_COLUMNS = 16

# Relations
MAX_RELATIONS = 5
MIN_RELATION_SHARE = 0.01  # Of the edges.
RELATION_WIDTH_ALONE = 96
RELATION_WIDTH_BESIDE_FEATURES = 64
RELATION_MIN_EIGENVECTORS = 4
RELATION_DEGREE_WEIGHT = 0.2
RELATION_MEANS_WEIGHT = 1.0
RELATION_WEIGHT_WITHOUT_HOMOPHILY = 0.3

# Edge attributes
MAX_LEVELS = 64  # A column with this many values is continuous. Atomic numbers have fewer.
EDGE_ATTRIBUTE_WIDTH = 16
EDGE_CATEGORY_WEIGHT = 1.5  # Relative to the spectral embedding's.
OUTGOING_EDGE_WEIGHT = 0.3

# Collections of graphs
SUMMARY_WEIGHT = 4.0  # Of the sizes, the WL counts, and the summaries of numbers.
RING_WEIGHT = 2.0
DEGREE_PROFILE_WEIGHT = 2.8
FEATURE_SUMMARY_WIDTH = 24
MAX_SUMMARISED_NUMBERS = 6  # Their four summaries each fill that width.
EDGE_SUMMARY_WIDTH = 12
CONTENT_WEIGHT = 16.0  # Of the mean features and the shared nodes.
MEAN_FEATURE_WIDTH = 40
MIN_DISTINCT_SHARE = 0.25  # Of the rows. Above it, features are vectors or words, not categories.
SHARED_NODE_MAX_KEYS = 50_000
SHARED_NODE_CHANNELS = 4
SHARED_NODE_COMPONENTS = 64
WL_WIDTH = 76  # Less the widths of the summaries, the mean features and the shared nodes.
WL_MIN_WIDTH = 8
WL_ROUNDS = 2
WL_MAX_LABELS = 20_000
WL_MAX_RINGS = 9  # A coarse label tells ring counts apart up to this one.
WL_PROFILE_STEP = 0.5  # It rounds the log degrees to this step.
