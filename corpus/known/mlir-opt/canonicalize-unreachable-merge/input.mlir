spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    spirv.mlir.selection {
      spirv.Switch %0 : i32, [default: ^bb2]
    ^bb2:
      spirv.Return
    ^bb3:
      spirv.mlir.merge
    }
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
