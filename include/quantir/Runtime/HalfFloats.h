//===- HalfFloats.h - Casts that LLVM turns into calls --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_RUNTIME_HALFFLOATS_H
#define QUANTIR_RUNTIME_HALFFLOATS_H

#ifdef __cplusplus
extern "C" {
#endif

// LLVM calls these where the chip has no instruction. Not every libgcc has
// them, and an emitted library links none. Not every compiler has the 16-bit
// types either, but they travel in the low half of a float's register.

float quantirExtendF16(float half) __asm__("__extendhfsf2");
float quantirRoundFloatToF16(float value) __asm__("__truncsfhf2");
float quantirRoundDoubleToF16(double value) __asm__("__truncdfhf2");
float quantirRoundFloatToBF16(float value) __asm__("__truncsfbf2");
float quantirRoundDoubleToBF16(double value) __asm__("__truncdfbf2");

#ifdef __cplusplus
}
#endif

#endif // QUANTIR_RUNTIME_HALFFLOATS_H
