spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader, Int16], []> {
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : si16
    spirv.mlir.selection {
      spirv.Switch %0 : si16, [default: ^bb2, -4: ^bb2]
    ^bb2:
      spirv.mlir.merge
    }
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
