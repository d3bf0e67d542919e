spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.func @main() "None" {
    %0 = spirv.mlir.addressof @a : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
    spirv.Return
  }
  spirv.GlobalVariable @a bind(0, 0) : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
