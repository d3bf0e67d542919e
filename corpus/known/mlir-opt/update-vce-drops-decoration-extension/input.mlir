spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], [SPV_KHR_no_integer_wrap_decoration]> attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class, SPV_KHR_no_integer_wrap_decoration]>, #spirv.resource_limits<>>} {
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    %1 = spirv.IAdd %0, %0 {no_signed_wrap} : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
