//===- Syntax.cpp - The text of formats and recipes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"

#include "mlir/IR/OpImplementation.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Numerics/Spelling.h"
#include "llvm/ADT/StringSet.h"

#include <charconv>

using namespace mlir;

namespace quantir {

//===----------------------------------------------------------------------===//
// Parsing
//===----------------------------------------------------------------------===//

static ParseResult parseFormat(AsmParser &parser, Format &format);

template <typename Enum>
static ParseResult parseEnum(AsmParser &parser, StringRef kind, Enum &value) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef piece;
  if (parser.parseKeyword(&piece))
    return failure();
  // The lexer splits `qat-w4a16` at the dash.
  std::string word = piece.str();
  while (succeeded(parser.parseOptionalMinus())) {
    if (parser.parseKeyword(&piece))
      return failure();
    word += ("-" + piece).str();
  }
  std::optional<Enum> parsed = parseWord<Enum>(word);
  if (!parsed)
    return parser.emitError(loc)
           << "unknown " << kind << " '" << word << "'; expected one of "
           << allowedWords<Enum>();
  value = *parsed;
  return success();
}

static ParseResult parseElementName(AsmParser &parser, Element &element) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  if (std::optional<Element> parsed = parseElement(word)) {
    element = *parsed;
    return success();
  }
  auto names = llvm::map_range(
      allElements(), [](const ElementInfo &info) { return info.name; });
  return parser.emitError(loc)
         << "unknown element type '" << word << "'; expected one of "
         << llvm::join(names, ", ");
}

static ParseResult parseBlockExtent(AsmParser &parser, int64_t &extent) {
  if (succeeded(parser.parseOptionalKeyword("all"))) {
    extent = Format::kAll;
    return success();
  }
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseInteger(extent))
    return failure();
  if (extent <= 0)
    return parser.emitError(loc)
           << "block size is " << extent << ", but must be positive or 'all'";
  return success();
}

static ParseResult parseBlock(AsmParser &parser, Format &format) {
  return failure(
      parser.parseLSquare() || parseBlockExtent(parser, format.blockRows) ||
      parser.parseComma() || parseBlockExtent(parser, format.blockColumns) ||
      parser.parseRSquare());
}

static ParseResult parseLimit(AsmParser &parser, Format &format) {
  double value = 0;
  if (parser.parseFloat(value))
    return failure();
  format.limit = static_cast<float>(value);
  return success();
}

namespace {
/// `key = value`, or a flag: a key alone.
template <typename Owner>
struct Field {
  StringLiteral key;
  ParseResult (*parse)(AsmParser &, Owner &);
  bool isFlag = false;
};
} // namespace

constexpr Field<Format> kFormatFields[] = {
    {"scale",
     [](AsmParser &parser, Format &format) {
       return parseElementName(parser, format.scale.emplace());
     }},
    {"block", parseBlock},
    {"rule",
     [](AsmParser &parser, Format &format) {
       return parseEnum(parser, "rule", format.rule);
     }},
    {"limit", parseLimit},
    {"zero_point",
     [](AsmParser &, Format &format) -> ParseResult {
       format.zeroPoint = true;
       return success();
     },
     /*isFlag=*/true},
    {"outer",
     [](AsmParser &parser, Format &format) {
       return parseEnum(parser, "outer scale", format.outer);
     }},
    {"rounding",
     [](AsmParser &parser, Format &format) {
       return parseEnum(parser, "rounding", format.rounding.emplace());
     }},
};

template <int64_t Delay::*Option>
static ParseResult parseDelay(AsmParser &parser, Recipe &recipe) {
  return parser.parseInteger(recipe.delay.*Option);
}

constexpr Field<Recipe> kRecipeFields[] = {
    {"inputs",
     [](AsmParser &parser, Recipe &recipe) {
       return parseFormat(parser, recipe.inputs.emplace());
     }},
    {"weight",
     [](AsmParser &parser, Recipe &recipe) {
       return parseFormat(parser, recipe.weight);
     }},
    {"grads",
     [](AsmParser &parser, Recipe &recipe) {
       return parseFormat(parser, recipe.grads.emplace());
     }},
    {"transform",
     [](AsmParser &parser, Recipe &recipe) {
       return parseEnum(parser, "transform", recipe.transform);
     }},
    {"history", parseDelay<&Delay::history>},
    {"amax",
     [](AsmParser &parser, Recipe &recipe) {
       return parseEnum(parser, "amax", recipe.delay.amax);
     }},
    {"margin", parseDelay<&Delay::margin>},
    {"interval", parseDelay<&Delay::interval>},
};

/// Parses `, field` until the closing `>`: any order, each key at most once. A
/// `key` that is given has been read already.
template <typename Owner, size_t Count>
static ParseResult
parseFields(AsmParser &parser, const Field<Owner> (&fields)[Count],
            Owner &owner, llvm::StringSet<> &seen, StringRef key = "") {
  auto keys = llvm::map_range(
      fields, [](const Field<Owner> &field) { return field.key; });
  for (; !key.empty() || succeeded(parser.parseOptionalComma()); key = "") {
    SMLoc loc = parser.getCurrentLocation();
    if (key.empty() && parser.parseKeyword(&key))
      return failure();
    const Field<Owner> *field = llvm::find(keys, key).getCurrent();
    if (field == std::end(fields))
      return parser.emitError(loc)
             << "unknown field '" << key << "'; expected one of "
             << llvm::join(keys, ", ");
    if (!seen.insert(key).second)
      return parser.emitError(loc) << "field '" << key << "' is given twice";
    if ((!field->isFlag && parser.parseEqual()) || field->parse(parser, owner))
      return failure();
  }
  return parser.parseGreater();
}

static ParseResult parseFormat(AsmParser &parser, Format &format) {
  llvm::StringSet<> seen;
  return failure(parser.parseLess() ||
                 parseElementName(parser, format.element) ||
                 parseFields(parser, kFormatFields, format, seen));
}

Attribute FormatAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  Format format;
  if (parseFormat(parser, format))
    return {};
  return parser.getChecked<FormatAttr>(loc, parser.getContext(), format);
}

static Attribute resolveName(AsmParser &parser, SMLoc loc, StringRef name) {
  MLIRContext *context = parser.getContext();
  llvm::Expected<Recipe> recipe =
      context->getLoadedDialect<QuantIRDialect>()->getRecipes().lookup(name);
  if (!recipe) {
    parser.emitError(loc, llvm::toString(recipe.takeError()));
    return {};
  }
  return parser.getChecked<RecipeAttr>(loc, context, *recipe);
}

Attribute RecipeAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  Recipe recipe;
  if (succeeded(parser.parseOptionalString(&recipe.name)))
    return resolveName(parser, loc, recipe.name);
  if (parser.parseLess())
    return {};
  if (succeeded(parser.parseOptionalString(&recipe.name))) {
    if (succeeded(parser.parseOptionalGreater()))
      return resolveName(parser, loc, recipe.name);
    if (parser.parseComma())
      return {};
  }

  llvm::StringSet<> seen;
  StringRef option;
  if (!recipe.name.empty() &&
      succeeded(parser.parseOptionalKeyword(
          &option, {"history", "amax", "margin", "interval"}))) {
    auto named =
        cast_if_present<RecipeAttr>(resolveName(parser, loc, recipe.name));
    if (!named)
      return {};
    recipe = named.getValue();
    seen.insert("weight");
  } else if (parseEnum(parser, "strategy", recipe.strategy)) {
    return {};
  }
  if (parseFields(parser, kRecipeFields, recipe, seen, option))
    return {};
  if (!seen.contains("weight")) {
    parser.emitError(loc, "field 'weight' is missing, but a recipe needs it");
    return {};
  }
  return parser.getChecked<RecipeAttr>(loc, parser.getContext(), recipe);
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

static std::string spellExtent(int64_t extent) {
  return extent == Format::kAll ? "all" : std::to_string(extent);
}

std::string spellFloat(float value) {
  // Room for the smallest subnormal, written out.
  std::array<char, 64> buffer{};
  std::to_chars_result end =
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), value,
                    std::chars_format::fixed);
  std::string text(buffer.data(), end.ptr);
  return std::isfinite(value) && value == std::trunc(value) ? text + ".0"
                                                            : text;
}

void printFormat(raw_ostream &stream, const Format &format) {
  stream << '<' << format.info().name;
  if (format.scale)
    stream << ", scale = " << infoOf(*format.scale).name;
  if (!format.isPerTensor())
    stream << ", block = [" << spellExtent(format.blockRows) << ", "
           << spellExtent(format.blockColumns) << ']';
  if (format.rule != ScaleRule::Floor)
    stream << ", rule = " << spell(format.rule);
  if (format.limit)
    stream << ", limit = " << spellFloat(*format.limit);
  if (format.zeroPoint)
    stream << ", zero_point";
  if (format.outer != OuterScale::None)
    stream << ", outer = " << spell(format.outer);
  if (format.rounding)
    stream << ", rounding = " << spell(*format.rounding);
  stream << '>';
}

void FormatAttr::print(AsmPrinter &printer) const {
  printFormat(printer.getStream(), getValue());
}

void RecipeAttr::print(AsmPrinter &printer) const {
  const Recipe &recipe = getValue();
  auto printField = [&](StringRef key, const std::optional<Format> &format) {
    if (format)
      printFormat(printer.getStream() << ", " << key << " = ", *format);
  };
  printer << '<';
  if (!recipe.name.empty()) {
    printer.printString(recipe.name);
    printer << ", ";
  }
  printer << spell(recipe.strategy);
  printField("inputs", recipe.inputs);
  printField("weight", recipe.weight);
  printField("grads", recipe.grads);
  if (recipe.transform != Transform::None)
    printer << ", transform = " << spell(recipe.transform);
  if (const Delay &delay = recipe.delay; delay != Delay())
    printer << ", history = " << delay.history
            << ", amax = " << spell(delay.amax) << ", margin = " << delay.margin
            << ", interval = " << delay.interval;
  printer << '>';
}

} // namespace quantir
