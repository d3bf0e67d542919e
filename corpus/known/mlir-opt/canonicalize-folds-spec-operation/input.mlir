spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.GlobalVariable @a : !spirv.ptr<i32, Private>
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    %1 = spirv.SpecConstantOperation wraps "spirv.IAdd"(%0, %0) : (i32, i32) -> i32
    %2 = spirv.mlir.addressof @a : !spirv.ptr<i32, Private>
    spirv.Store "Private" %2, %1 : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
