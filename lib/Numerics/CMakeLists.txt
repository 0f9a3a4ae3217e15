quantir_add_library(QuantIRNumerics
  SOURCES Element.cpp Format.cpp Kronecker.cpp Recipe.cpp RecipeName.cpp
          Scale.cpp)
