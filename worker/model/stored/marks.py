"""What `recqual twin` notes in a stored graph, for the build to read. It needs no TensorFlow."""

# The collection of the nodes that fill vocabulary tables.
TABLE_INITIALIZERS = "table_initializer"

# Attributes of a variable's node. TensorFlow ignores those that begin with an underscore.
MEAN = "_twin_mean"
STDDEV = "_twin_stddev"
# Of a layer's weights: the node that multiplies by them.
PRODUCT = "_twin_product"
# Of a partition: the name and the shape of the whole, and where in it this part begins.
WHOLE_NAME = "_twin_whole_name"
WHOLE_SHAPE = "_twin_whole_shape"
OFFSET = "_twin_offset"

# In [network.constants], the value that stands for the number of records in a request.
BATCH_SIZE = "batch size"
# What a short list is filled up with under `network.fill_lists`.
FILLER = "0"
