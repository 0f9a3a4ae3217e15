//===- Bytecode.cpp - Versioned bytecode ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"

#include "quantir/Dialect/Dialect.h"
#include "quantir/Numerics/Spelling.h"

#include <bit>

using namespace mlir;

namespace quantir {

FailureOr<uint64_t> readVersion(DialectBytecodeReader &reader,
                                StringRef subject, uint64_t latest) {
  uint64_t version = 0;
  if (failed(reader.readVarInt(version)))
    return failure();
  if (version == 0)
    return reader.emitError() << subject << " has invalid bytecode version 0";
  if (version > latest)
    return reader.emitError() << subject << " has bytecode version " << version
                              << ", but this build reads up to version "
                              << latest << "; use a newer QuantIR";
  return version;
}

void writeVersionedProperties(DialectBytecodeWriter &writer, Operation *op) {
  writer.writeVarInt(kBytecodeVersion);
  Attribute properties = op->getPropertiesAsAttribute();
  writer.writeAttribute(properties ? properties
                                   : DictionaryAttr::get(op->getContext()));
}

/// The order of the fields in a file, for `Reader` and `Writer` alike.
template <typename Stream>
static bool transfer(Stream &stream, Format &format) {
  return stream(format.element) && stream(format.scale) &&
         stream(format.blockRows) && stream(format.blockColumns) &&
         stream(format.rule) && stream(format.limit) &&
         stream(format.zeroPoint) && stream(format.outer) &&
         stream(format.rounding);
}

template <typename Stream>
static bool transfer(Stream &stream, Recipe &recipe, StringRef &name,
                     uint64_t version) {
  Delay &delay = recipe.delay;
  return stream(name) && stream(recipe.strategy) && stream(recipe.inputs) &&
         stream(recipe.weight) && stream(recipe.grads) &&
         stream(recipe.transform) &&
         (version < kDelayVersion ||
          (stream(delay.history) && stream(delay.amax) &&
           stream(delay.margin) && stream(delay.interval)));
}

namespace {

/// Enumerators are stored as their words, so their numbers are free to change.
struct Writer {
  bool operator()(StringRef text) const {
    writer.writeOwnedString(text);
    return true;
  }
  bool operator()(int64_t number) const {
    writer.writeSignedVarInt(number);
    return true;
  }
  bool operator()(bool flag) const {
    writer.writeVarInt(flag);
    return true;
  }
  bool operator()(float number) const {
    writer.writeVarInt(std::bit_cast<uint32_t>(number));
    return true;
  }
  bool operator()(Element element) const {
    return (*this)(infoOf(element).name);
  }
  bool operator()(Format format) const { return transfer(*this, format); }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  bool operator()(Enum value) const {
    return (*this)(spell(value));
  }
  template <typename T>
  bool operator()(const std::optional<T> &value) const {
    return (*this)(value.has_value()) && (!value || (*this)(*value));
  }

  DialectBytecodeWriter &writer;
};

struct Reader {
  bool operator()(StringRef &text) const {
    return succeeded(reader.readString(text));
  }
  bool operator()(int64_t &number) const {
    return succeeded(reader.readSignedVarInt(number));
  }
  bool operator()(bool &flag) const {
    // Not `readBool`, which lets a damaged file put any byte into a bool.
    uint64_t number = 0;
    if (failed(reader.readVarInt(number)))
      return false;
    flag = number != 0;
    return true;
  }
  bool operator()(float &number) const {
    uint64_t bits = 0;
    if (failed(reader.readVarInt(bits)))
      return false;
    number = std::bit_cast<float>(static_cast<uint32_t>(bits));
    return true;
  }
  bool operator()(Element &element) const {
    return readWord(element, parseElement);
  }
  bool operator()(Format &format) const { return transfer(*this, format); }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  bool operator()(Enum &value) const {
    return readWord(value, parseWord<Enum>);
  }
  template <typename T>
  bool operator()(std::optional<T> &value) const {
    bool present = false;
    return (*this)(present) && (!present || (*this)(value.emplace()));
  }

  template <typename Enum>
  bool readWord(Enum &value, std::optional<Enum> (*parse)(StringRef)) const {
    StringRef word;
    if (!(*this)(word))
      return false;
    std::optional<Enum> parsed = parse(word);
    if (!parsed) {
      reader.emitError() << "unknown word '" << word
                         << "' in a format or recipe; the file is damaged or "
                            "needs a newer QuantIR";
      return false;
    }
    value = *parsed;
    return true;
  }

  DialectBytecodeReader &reader;
};

/// An attribute is its name, the version, and then its fields.
struct AttributeBytecode : BytecodeDialectInterface {
  explicit AttributeBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  Attribute readAttribute(DialectBytecodeReader &reader) const override {
    Reader stream{reader};
    auto emitError = [&] { return reader.emitError(); };
    StringRef kind;
    if (!stream(kind))
      return {};
    FailureOr<uint64_t> version = quantir::readVersion(
        reader, kind,
        kind == RecipeAttr::name ? kDelayVersion : kBytecodeVersion);
    if (failed(version))
      return {};

    if (kind == FormatAttr::name) {
      Format format;
      if (!stream(format))
        return {};
      return FormatAttr::getChecked(emitError, getContext(), format);
    }
    if (kind == RecipeAttr::name) {
      Recipe recipe;
      StringRef name;
      if (!transfer(stream, recipe, name, *version))
        return {};
      recipe.name = name;
      return RecipeAttr::getChecked(emitError, getContext(), recipe);
    }
    emitError() << "unknown attribute '" << kind << "'";
    return {};
  }

  LogicalResult writeAttribute(Attribute attribute,
                               DialectBytecodeWriter &writer) const override {
    Writer stream{writer};
    stream(attribute.getAbstractAttribute().getName());
    if (auto format = dyn_cast<FormatAttr>(attribute)) {
      writer.writeVarInt(kBytecodeVersion);
      return success(stream(format.getValue()));
    }

    // The writer keeps a reference to the name, which the attribute outlives.
    const Recipe &stored = cast<RecipeAttr>(attribute).getValue();
    Recipe recipe = stored;
    StringRef name = stored.name;
    uint64_t version =
        recipe.delay == Delay() ? kBytecodeVersion : kDelayVersion;
    writer.writeVarInt(version);
    return success(transfer(stream, recipe, name, version));
  }
};

} // namespace

void addBytecodeInterface(Dialect &dialect) {
  dialect.addInterface<AttributeBytecode>();
}

} // namespace quantir
