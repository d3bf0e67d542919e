spirv.module Logical GLSL450 requires #spirv.vce<v1.4, [Shader], []> attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.4, [Shader], []>, #spirv.resource_limits<>>} {
  spirv.func @main(%arg0: !spirv.ptr<!spirv.struct<(!spirv.matrix<3 x vector<2xf32>> [0, ColMajor, MatrixStride=48], i32 [328])>, StorageBuffer> {spirv.interface_var_abi = #spirv.interface_var_abi<(1, 1)>}) "None" attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [2, 1, 1]>} {
    spirv.Return
  }
}
