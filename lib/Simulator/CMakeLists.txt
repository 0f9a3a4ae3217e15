# An independent check of the generated code, so it links none of QuantIR.
quantir_add_library(QuantIRSimulator
  SOURCES
    Access.cpp
    Async.cpp
    Device.cpp
    Fiber.cpp
    Instruction.cpp
    Jit.cpp
    Lowering.cpp
    Memory.cpp
    Models.cpp
    Races.cpp
    Retarget.cpp
    Scheduler.cpp
    Variables.cpp
    AMD/AMD.cpp
    AMD/Conversion.cpp
    AMD/CrossLane.cpp
    AMD/Matrix.cpp
    AMD/Memory.cpp
    AMD/Synchronization.cpp
    NVIDIA/Accumulators.cpp
    NVIDIA/BulkCopy.cpp
    NVIDIA/Convert.cpp
    NVIDIA/InlinePTX.cpp
    NVIDIA/Matrix.cpp
    NVIDIA/MatrixMoves.cpp
    NVIDIA/MBarrier.cpp
    NVIDIA/NVIDIA.cpp
    NVIDIA/PTXParser.cpp
    NVIDIA/TensorCore.cpp
    NVIDIA/TensorMap.cpp
    NVIDIA/Warpgroup.cpp
  LLVM
    Analysis AsmParser BitReader Core OrcJIT ScalarOpts TargetParser
    TransformUtils native)
