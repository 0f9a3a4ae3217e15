quantir_add_unittest(DialectTests
  SOURCES AttributesTest.cpp RegistrationTest.cpp ShapesTest.cpp
  LINK QuantIRDialect
  MLIR MLIRAsmParser MLIRBytecodeWriter MLIRFuncDialect MLIRParser MLIRPass
       MLIRTransforms)

add_dependencies(check-quantir quantir-reference-pages)
