# frozen_string_literal: true

# y = a x + y, on the GPU if there is one and on the CPU if not.
require 'polykern'

SOURCE = <<~CUDA
  __global__ void saxpy(int n, float a, const float *x, float *y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] += a * x[i];
  }
CUDA

n = 1000
x = Polykern.array(0...n, :float32)
y = Polykern.eval("float[#{n}]")
y[0..] = 1

saxpy = Polykern.buildkernel(SOURCE, 'saxpy')
saxpy.call(8, 128).call(n, 2, x, y) # 8 blocks of 128 threads; returns at once

puts "y[-1] = #{y[-1]}" # waits for the kernel
puts "y[0...4] = #{y[0...4].to_a}"
