# frozen_string_literal: true

# A kernel that takes about as long as it is told to, and then makes `flag[0]` odd.
class Slow
  SOURCE = <<~CUDA
    __global__ void spin(unsigned *x, long long rounds) {
        unsigned state = x[0];
        for (long long i = 0; i < rounds; i++) state = state * state + 12345u;
        x[0] = state | 1;
    }
  CUDA

  attr_reader :flag

  def self.seconds
    start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    yield
    Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
  end

  def initialize(context = Polykern.context)
    @spin = context.buildkernel(SOURCE, 'spin').call(1, 1)
    @flag = context.eval('uint32[1]')
    rounds = 1000
    rounds *= 4 while time_of(rounds) < 0.01
    @rate = rounds / time_of(rounds)
  end

  def start(seconds)
    flag[0] = 0
    @spin.call(flag, (@rate * seconds).to_i)
    self
  end

  def done? = flag[0].odd?

  private

  def time_of(rounds) = Array.new(2) { Slow.seconds { @spin.call(flag, rounds) && flag[0] } }.min
end
