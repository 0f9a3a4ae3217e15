quantir_add_unittest(RuntimeTests
  SOURCES HalfFloatsTest.cpp ParallelForTest.cpp
  LINK QuantIRRuntime)

quantir_add_unittest(LaunchTests
  SOURCES LaunchTest.cpp
  LINK QuantIRPipelines
  MLIR MLIRIR)

# The Python tests compile StandIn/{Cuda,Hip}.cpp, once they have the headers.
add_library(QuantIRStandIn SHARED)
quantir_configure_target(QuantIRStandIn
  SOURCES StandIn/Contexts.cpp StandIn/Modules.cpp StandIn/Streams.cpp
  LINK QuantIRSimulator
  LLVM IRReader Object)
target_link_options(QuantIRStandIn PRIVATE LINKER:--exclude-libs,ALL)
