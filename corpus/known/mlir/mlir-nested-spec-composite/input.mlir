spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.SpecConstant @a = 0 : i32
  spirv.SpecConstantComposite @b (@a) : !spirv.array<1 x i32>
  spirv.SpecConstant @c = 0 : i32
  spirv.SpecConstantComposite @d (@c) : !spirv.array<1 x i32>
  spirv.SpecConstantComposite @e (@b, @d) : !spirv.array<2 x !spirv.array<1 x i32>>
  spirv.func @main() "None" {
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
