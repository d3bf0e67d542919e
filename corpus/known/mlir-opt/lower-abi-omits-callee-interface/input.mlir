spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], []>, #spirv.resource_limits<>>} {
  spirv.GlobalVariable @b built_in("LocalInvocationIndex") : !spirv.ptr<i32, Input>
  spirv.func @main() "None" attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [2, 1, 1]>} {
    spirv.FunctionCall @c() : () -> ()
    spirv.Return
  }
  spirv.func @c() "None" {
    %0 = spirv.mlir.addressof @b : !spirv.ptr<i32, Input>
    %1 = spirv.Load "Input" %0 : i32
    spirv.Return
  }
}
