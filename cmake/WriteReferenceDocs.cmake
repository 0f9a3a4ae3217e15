# A script that turns mlir-tblgen's Markdown into ops.md and passes.md.

list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I)

function(generate result file)
  execute_process(
    COMMAND ${TBLGEN} ${ARGN} -I${INCLUDE_DIR} ${MLIR_INCLUDE_DIRS}
            ${INCLUDE_DIR}/quantir/${file}
    OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "<!--[^\n]*-->\n|\\[TOC\\]\n" "" text "${text}")
  # The descriptions say more about each operand than these tables of types do.
  string(REGEX REPLACE "#### (Attributes|Operands|Results|Parameters):\n\n([^\n]+\n)+"
         "" text "${text}")
  string(REGEX REPLACE "\n(Traits|Effects): [^\n]*" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(write_page name text)
  string(REGEX REPLACE "\n\n+" "\n\n" text "\n${text}")
  string(STRIP "${text}" text)
  file(WRITE ${OUTPUT_DIR}/${name}
       "<!-- Generated from the .td files by the target quantir-docs. -->\n\n"
       "${text}\n")
endfunction()

generate(public Dialect/Ops.td -gen-dialect-doc -dialect=quant)
generate(companion Dialect/Ops.td -gen-dialect-doc -dialect=quantir)
write_page(ops.md "${public}\n${companion}")

generate(passes Passes.td -gen-pass-doc)
write_page(passes.md "# Passes\n${passes}")
