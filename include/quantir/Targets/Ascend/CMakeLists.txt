set(LLVM_TARGET_DEFINITIONS Dialects.td)
foreach(pair "h;decls" "cpp;defs")
  list(GET pair 0 suffix)
  list(GET pair 1 part)
  mlir_tablegen(Enums.${suffix}.inc -gen-enum-${part})
  foreach(dialect annotation hacc hivm)
    mlir_tablegen(${dialect}Dialect.${suffix}.inc -gen-dialect-${part}
                  -dialect=${dialect})
  endforeach()
  foreach(dialect hacc hivm)
    mlir_tablegen(${dialect}Attributes.${suffix}.inc -gen-attrdef-${part}
                  -attrdefs-dialect=${dialect})
  endforeach()
  foreach(dialect annotation hivm)
    mlir_tablegen(${dialect}Ops.${suffix}.inc -gen-op-${part}
                  -op-include-regex=^${dialect})
  endforeach()
endforeach()

add_public_tablegen_target(QuantIRAscendIncGen)
add_dependencies(quantir-headers QuantIRAscendIncGen)
