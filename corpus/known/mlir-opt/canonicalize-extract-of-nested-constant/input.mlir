spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.GlobalVariable @a bind(0, 0) : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
  spirv.func @main() "None" {
    %0 = spirv.mlir.addressof @a : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
    %1 = spirv.Constant 0 : i32
    %2 = spirv.Constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32> : !spirv.array<2 x !spirv.array<2 x i32>>
    %3 = spirv.AccessChain %0[%1] : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>, i32 -> !spirv.ptr<i32, StorageBuffer>
    %4 = spirv.CompositeExtract %2[1 : i32, 1 : i32] : !spirv.array<2 x !spirv.array<2 x i32>>
    spirv.Store "StorageBuffer" %3, %4 : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
