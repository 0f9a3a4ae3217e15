quantir_add_library(QuantIRAMD
  SOURCES
    AMD.cpp
    Instructions.cpp
    Loader.cpp
    MainLoop.cpp
    Narrowings.cpp
    Tilings.cpp
    Widenings.cpp
  LINK QuantIRGPU
  MLIR MLIRLLVMDialect)
