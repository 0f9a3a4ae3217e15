//===- FilesTest.cpp - Sound and damaged files ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/TensorIO/Files.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "gtest/gtest.h"

#include <random>

using namespace llvm;
using namespace quantir;
using namespace std::string_literals;
using Values = std::vector<double>;

static std::string littleEndian(uint64_t value, size_t bytes) {
  return {reinterpret_cast<const char *>(&value), bytes};
}

static std::string npy(StringRef header, StringRef data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' +
         littleEndian(header.size(), version == 1 ? 2 : 4) + header.str() +
         data.str();
}

static std::string npyOf(StringRef descr, StringRef shape, StringRef data) {
  return npy("{'descr': " + descr.str() +
                 ", 'fortran_order': False, 'shape': " + shape.str() + ", }\n",
             data);
}

static std::string safetensors(StringRef header, StringRef data) {
  return littleEndian(header.size(), 8) + header.str() + data.str();
}

static std::string oneTensor(StringRef dtype, StringRef shape,
                             StringRef offsets, StringRef data) {
  return safetensors(R"({"a": {"dtype": ")" + dtype.str() + R"(", "shape": )" +
                         shape.str() + R"(, "data_offsets": )" + offsets.str() +
                         "}}",
                     data);
}

static const std::string model = safetensors(
    R"({"__metadata__": {"note": "\"[[["},
        "h.0.weight": {"dtype": "I8", "shape": [1, 3], "data_offsets": [0, 3]},
        "dense:0": {"dtype": "BF16", "shape": [], "data_offsets": [3, 5]},
        "h.0.bias": {"dtype": "F32", "shape": [0], "data_offsets": [5, 5]},
        "z": {"dtype": "C64", "shape": [2], "data_offsets": [5, 6]}}  )",
    "\1\2\xff\xc0\x3f\1");

namespace {

class Files : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_FALSE(sys::fs::createUniqueDirectory("quantir", folder));
    path = (folder + "/a b:c").str();
  }
  void TearDown() override {
    EXPECT_FALSE(sys::fs::remove_directories(folder));
  }

  Expected<Tensor> read(StringRef contents, StringRef suffix = "") {
    std::error_code code;
    raw_fd_ostream(path, code) << contents;
    EXPECT_FALSE(code);
    return readTensor(path + suffix.str());
  }

  Values valuesOf(StringRef contents, StringRef suffix = "") {
    Expected<Tensor> tensor = read(contents, suffix);
    Values values;
    if (!tensor)
      ADD_FAILURE() << toString(tensor.takeError());
    for (int64_t i = 0; tensor && i < tensor->getNumElements(); ++i)
      values.push_back(tensor->get(i));
    return values;
  }

  void expectError(StringRef contents, StringRef part, StringRef suffix = "") {
    Expected<Tensor> tensor = read(contents, suffix);
    std::string message = tensor ? "no error" : toString(tensor.takeError());
    EXPECT_TRUE(StringRef(message).contains(part) &&
                StringRef(message).contains(path))
        << "expected: " << part.str() << "\nfound: " << message;
  }

  SmallString<128> folder;
  std::string path;
};

} // namespace

TEST_F(Files, ReadsEveryNpyVersion) {
  StringRef header = R"({"shape":(2L,),"fortran_order":False,"descr":"|i1"})";
  for (char version : {1, 2, 3})
    EXPECT_EQ(valuesOf(npy(header, "\1\xff", version)), Values({1, -1}));
  expectError(npy(header, "\1\1", 4), "the .npy version is 4.0");
}

TEST_F(Files, ReadsScalarsEmptyArraysAndBigEndian) {
  EXPECT_EQ(valuesOf(npyOf("'|b1'", "()", "\1")), Values({1}));
  EXPECT_EQ(valuesOf(npyOf("'<f8'", "(3, 0)", "")), Values());
  EXPECT_EQ(valuesOf(npyOf("'>u2'", "(2,)", "\1\2\3\4")),
            Values({0x102, 0x304}));
}

TEST_F(Files, ReadsFortranOrder) {
  EXPECT_EQ(valuesOf(npy("{'descr': '|u1', 'fortran_order': True, "
                         "'shape': (2, 3, 2)}",
                         "\1\2\3\4\5\6\7\10\11\12\13\14")),
            Values({1, 7, 3, 9, 5, 11, 2, 8, 4, 10, 6, 12}));
}

TEST_F(Files, RefusesArraysThatAreNotNumbers) {
  expectError(npyOf("'|O'", "(1,)", "\x80\4"), "pickled Python objects");
  expectError(npyOf("[('a', '<f4')]", "(1,)", "abcd"), "is structured");
  expectError(npyOf("'<V2'", "(1,)", "ab"), "save the array as float32");
  expectError(npyOf("'<c8'", "(0,)", ""), "the element type is '<c8'");
  expectError(npyOf("''", "(0,)", ""), "the element type is ''");
}

TEST_F(Files, RefusesDamagedNpy) {
  expectError(npyOf("'<f4'", "(2,)", "abcdefg"),
              "truncated: a 2xf32 array takes 8 bytes, but 7 follow");
  expectError(npyOf("'|u1'", "(2,)", "abc"), "more than one array");
  expectError(npyOf("'|u1'", "(-2,)", "ab"), "negative size");
  expectError(npyOf("'|u1'", "(4294967296, 4294967296)", ""), "too large");
  expectError(npyOf("'|u1'", "(1 2)", "ab"), "',' or ')' at column 54");
  expectError(npy("{'descr': '|u1'}", "a"), "must give");
  expectError(npyOf("'|u1'", "()", "a"), "drop ':x'", ":x");
}

TEST_F(Files, WritesBF16AsFloat32) {
  uint16_t elements[] = {0x3fc0, 0xc000};
  std::string bytes;
  raw_string_ostream stream(bytes);
  cantFail(writeNpy(Tensor::view(DataType::BF16, {2}, elements), stream));
  std::string header =
      "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(bytes, npy(header + "\n", "\0\0\xc0\x3f\0\0\0\xc0"s));
}

TEST_F(Files, ReadsSafetensors) {
  EXPECT_EQ(valuesOf(model, ":h.0.weight"), Values({1, 2, -1}));
  EXPECT_EQ(valuesOf(model, ":dense:0"), Values({1.5}));
  EXPECT_EQ(valuesOf(model, ":h.0.bias"), Values());
  expectError(model, "tensor 'z' has the type C64; it must be one of", ":z");
}

TEST_F(Files, SuggestsNames) {
  expectError(model, "named 'h.0.wieght'; nearest: 'h.0.weight'",
              ":h.0.wieght");
  expectError(model, "nearest: 'h.0.bias'", ":transformer.h.0.bias");
  expectError(model, "as in FILE:NAME; the file has 4");
  expectError(safetensors("{}", ""), "holds no tensors", ":a");
}

TEST_F(Files, RefusesDamagedSafetensors) {
  auto expect = [&](const std::string &contents, StringRef part) {
    expectError(contents, part, ":a");
  };
  expect(oneTensor("U8", "[2]", "[0, 2]", "a"), "'a': the file is truncated");
  expect(oneTensor("F16", "[2]", "[0, 2]", "ab"), "2xf16 takes 4 bytes");
  expect(oneTensor("U8", "[1]", "[1, 2]", "ab"), "starts at byte 1");
  expect(oneTensor("U8", "[1]", "[0, 1]", "ab"), "the tensors end at byte 1");
  expect(oneTensor("U8", "[1]", "[1, 0]", "a"), "in order");
  expect(oneTensor("U8", "[1]", "[0, 18446744073709551615]", "a"), "in order");
  expect(oneTensor("U8", "[-1]", "[0, 1]", "a"), "'shape' must be");
  expect(oneTensor("U8", "[1.5]", "[0, 1]", "a"), "'shape' must be");
  expect(oneTensor("U8", "[4294967296, 4294967296]", "[0, 0]", ""),
         "too large");
  expect(safetensors(R"({"a": 1})", ""), "expected an object");
  expect(safetensors("{,}", ""), "not JSON");
  expect(safetensors(R"({"a":)" + std::string(1 << 20, '['), ""), "too deeply");
  expect(littleEndian(100'000'001, 8) + "{", "the limit is 100000000");
  expect(safetensors(
             R"({"a": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
                 "b": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}})",
             "a"),
         "'b' starts at byte 0");
}

TEST_F(Files, NamesOtherFormats) {
  expectError("", "the file is empty");
  expectError("PK\3\4 and so on", "zip archive");
  expectError("\x80\4 and so on", "Python pickle");
  expectError("version https://git-lfs.github.com/spec/v1", "git lfs pull");
  expectError("1, 2, 3\n4, 5, 6\n", "neither a .npy nor a safetensors file");
}

TEST_F(Files, NamesAMissingFile) {
  EXPECT_EQ(toString(readTensor(path + ".safetensors:w").takeError()),
            "'" + path + ".safetensors': No such file or directory");
  EXPECT_EQ(toString(readTensor(folder).takeError()),
            ("'" + folder + "': Is a directory").str());
}

TEST_F(Files, NeverReadsPartOfAFile) {
  std::pair<std::string, StringRef> files[] = {
      {npyOf("'<i2'", "(1, 3)", "abcdef"), ""}, {model, ":h.0.weight"}};
  std::mt19937 engine(1);
  for (const auto &[whole, suffix] : files) {
    for (size_t size = 0; size < whole.size(); ++size) {
      expectError(whole.substr(0, size), "", suffix);
      std::string damaged = whole;
      damaged[size] = static_cast<char>(engine());
      if (auto tensor = expectedToOptional(read(damaged, suffix)))
        EXPECT_EQ(tensor->getNumElements(), 3) << damaged;
    }
  }
}
