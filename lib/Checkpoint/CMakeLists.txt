quantir_add_library(QuantIRCheckpoint
  SOURCES Audit.cpp Binding.cpp Blocks.cpp Checkpoint.cpp Description.cpp
          Forms.cpp Layer.cpp Names.cpp Planning.cpp Problems.cpp
          Resolver.cpp Rules.cpp Scheme.cpp Settings.cpp Sharder.cpp
          Splitting.cpp Tensors.cpp Values.cpp
          Families/CompressedTensors.cpp Families/ModelOpt.cpp
          Families/ModelSlim.cpp Families/PackedIntegers.cpp Families/Quark.cpp
          Families/Transformers.cpp Families/Transforms.cpp
          Models/Architecture.cpp Models/ModelAttention.cpp Models/ModelKeys.cpp
          Models/ModelTypes.cpp
  LINK QuantIRNumerics QuantIRSupport QuantIRTensorIO)
