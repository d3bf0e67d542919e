spirv.module Logical GLSL450 requires #spirv.vce<v1.4, [Shader], []> attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.4, [Shader, Int8], []>, #spirv.resource_limits<>>} {
  spirv.GlobalVariable @a bind(0, 0) : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
  spirv.func @main() "None" {
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main, @a
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
