quantir_add_library(QuantIRReference
  SOURCES Binding.cpp Cache.cpp Casts.cpp Compare.cpp CompareCodes.cpp
          CompareKronecker.cpp CompareProduct.cpp Estimate.cpp ExactOperands.cpp
          Experts.cpp Interpreter.cpp Kronecker.cpp Product.cpp
          QuantizedTensor.cpp Rows.cpp Training.cpp
  LINK QuantIRDialect QuantIRNumerics QuantIRTensorIO
  MLIR MLIRIR)
