set(archive ${CMAKE_CURRENT_BINARY_DIR}/RuntimeArchive.inc)
add_custom_command(
  OUTPUT ${archive}
  COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:QuantIRRuntime>
          -DOUTPUT=${archive} -P ${CMAKE_CURRENT_SOURCE_DIR}/EmbedFile.cmake
  DEPENDS QuantIRRuntime EmbedFile.cmake
  COMMENT "Embedding the runtime"
  VERBATIM)

quantir_add_library(QuantIRPipelines
  SOURCES
    Artifacts.cpp
    Assertions.cpp
    Bufferize.cpp
    Compile.cpp
    EntryPoints.cpp
    Files.cpp
    Frame.cpp
    Header.cpp
    HostCode.cpp
    Launches.cpp
    Leftovers.cpp
    Lower.cpp
    Names.cpp
    Normalize.cpp
    Registration.cpp
    Statuses.cpp
    Tool.cpp
    Tosa.cpp
  LINK
    QuantIRAMD
    QuantIRCodegen
    QuantIRCPU
    QuantIRDialect
    QuantIRGPU
    QuantIRLinalg
    QuantIRNVIDIA
    QuantIRReference
    QuantIRSelection
    QuantIRTransforms
    ${CMAKE_DL_LIBS}
  MLIR MLIRParser MLIRRegisterAllDialects MLIRRegisterAllExtensions
       MLIRRegisterAllPasses MLIRToLLVMIRTranslationRegistration
  LLVM Analysis TransformUtils)
target_sources(QuantIRPipelines PRIVATE ${archive})
target_include_directories(QuantIRPipelines PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

set_property(SOURCE Registration.cpp APPEND PROPERTY
  COMPILE_DEFINITIONS QUANTIR_VERSION="${PROJECT_VERSION}")
