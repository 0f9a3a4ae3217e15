quantir_add_library(QuantIRSupport
  SOURCES Json.cpp JsonParser.cpp Regex.cpp RegexCompiler.cpp)
