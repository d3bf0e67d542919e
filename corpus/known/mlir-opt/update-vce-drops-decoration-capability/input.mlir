spirv.module Logical GLSL450 requires #spirv.vce<v1.5, [Shader, ShaderNonUniform], []> attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.5, [Shader, ShaderNonUniform], []>, #spirv.resource_limits<>>} {
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    %1 = spirv.IAdd %0, %0 {non_uniform} : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
