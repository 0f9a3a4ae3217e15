set(LLVM_TARGET_DEFINITIONS Attributes.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect=quantir)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect=quantir)
mlir_tablegen(Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=quantir)
mlir_tablegen(Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=quantir)

foreach(family Layer Cast Product Storage Row Expert Cache Training Kernel)
  set(LLVM_TARGET_DEFINITIONS ${family}Ops.td)
  mlir_tablegen(${family}Ops.h.inc -gen-op-decls)
  mlir_tablegen(${family}Ops.cpp.inc -gen-op-defs)
endforeach()

add_public_tablegen_target(QuantIRDialectIncGen)
add_dependencies(quantir-headers QuantIRDialectIncGen)
