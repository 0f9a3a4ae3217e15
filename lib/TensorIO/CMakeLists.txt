quantir_add_library(QuantIRTensorIO
  SOURCES DataTypes.cpp Files.cpp Npy.cpp Safetensors.cpp Slice.cpp Tensor.cpp
  LINK QuantIRSupport)
