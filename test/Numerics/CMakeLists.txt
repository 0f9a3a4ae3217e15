quantir_add_unittest(NumericsTests
  SOURCES ElementTest.cpp KroneckerTest.cpp RecipeTest.cpp ScaleTest.cpp
  LINK QuantIRNumerics)
