add_subdirectory(quant-compile)
add_subdirectory(quant-import)
add_subdirectory(quant-opt)
add_subdirectory(quant-run)
