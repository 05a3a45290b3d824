# frozen_string_literal: true

# polykern inside a Ruby process: loading, the garbage collector, exit and fork.
require_relative 'helper'

class ProcessTest < Minitest::Test
  include Subprocess

  SLOW = "require #{File.join(__dir__, 'slow').dump}; slow = Slow.new".freeze
  STATUS = 'def status(field) = File.read("/proc/self/status")[/#{field}:\s*(\d+)/, 1].to_i' # rubocop:disable Lint/InterpolationCheck

  def test_loading_opens_no_context
    assert_equal "true\n", output_of(<<~RUBY, env: { 'POLYKERN_BACKEND' => 'broken' })
      [Polykern].flatten
      Polykern.respond_to?(:anything)
      Polykern.eval('1') rescue p $!.message.include?('broken')
    RUBY
  end

  {
    at_the_end: '',
    by_exit: 'exit',
    with_a_waiting_thread: 'Thread.new { slow.done? }; sleep 0.02',
    with_a_busy_thread: 'Thread.new { loop { slow.start(0.001).done? } }; sleep 0.2',
    with_a_dropped_context: 'Slow.new(Polykern::Context.new).start(0.1); GC.start',
    with_a_fiber_left_in_a_callback: <<~RUBY
      rows = Class.new { def size = Fiber.yield; def [](_) = 0 }.new
      Fiber.new { slow.flag.copyFrom(rows) }.resume
    RUBY
  }.each do |name, ending|
    define_method("test_exit_with_work_in_flight_is_silent_#{name}") do
      assert_empty output_of("#{SLOW}; slow.start(0.1); #{ending}")
    end
  end

  def test_exit_handlers_and_finalizers_can_read_results
    assert_equal "true\ntrue\n", output_of(<<~RUBY)
      #{SLOW}
      KEPT = Object.new
      ObjectSpace.define_finalizer(KEPT, proc { p slow.start(0.02).done? })
      at_exit { p slow.start(0.02).done? }
    RUBY
  end

  def test_ctrl_c_ends_the_wait_at_exit
    began = Time.now
    _, errors, = run_ruby('-r', 'polykern', '-e', <<~RUBY)
      #{SLOW}; slow.start(30)
      trap('INT', 'DEFAULT')
      Thread.new { Process.kill('INT', Process.pid) if sleep 0.1 }
    RUBY
    assert_includes errors, 'Interrupt'
    assert_operator Time.now - began, :<, 15
  end

  def test_a_kernels_output_arrives_without_a_wait
    assert_equal "hello\n", output_of(<<~'RUBY')
      Polykern.buildkernel('__global__ void k() { printf("hello\n"); }', 'k').call(1, 1).call
    RUBY
  end

  def test_dropped_arrays_stay_under_two_gigabytes
    assert_includes 64_000..2_000_000, Integer(output_of(<<~RUBY))
      #{STATUS}
      touch = Polykern.buildfunction(
        'void touch(char *x) { for (long i = 0; i < 64000000; i += 4096) x[i] = 1; }',
        'touch(x: out pointer sint8): void'
      )
      1000.times { touch.call(Polykern.eval('char[64000000]')) }
      p status('VmHWM')
    RUBY
  end

  def test_dropped_contexts_are_closed
    assert_operator Integer(output_of(<<~RUBY, env: { 'POLYKERN_BACKEND' => 'cpu' })), :<, 400_000
      #{STATUS}
      ones = 'x' * 32_000_000
      30.times { Polykern::Context.new.eval('char[32000000]').copyFrom(ones); GC.start }
      p status('VmHWM')
    RUBY
  end

  def test_stress_and_compaction
    assert_equal "[[2.0, 3.0], [4.0, 5.0]]\n[2.0, 3.0]\n", output_of(<<~RUBY)
      class Moving
        def size = 2
        def [](index)
          GC.verify_compaction_references(toward: :empty)
          [2 * index + 1, 2 * index + 2]
        end
      end
      GC.auto_compact = true
      GC.stress = true
      Polykern::Context.open do |context|
        source = '__global__ void k(float *x) { x[threadIdx.x] += N; }'
        kernel = context.buildkernel(source, 'k', options: ['-DN=1'])
        matrix = context.eval('float[2][2]')
        matrix[0..] = Moving.new
        matrix.copyFrom(matrix.to_bytes)
        kernel.call([1], 4).call(matrix)
        matrix.nothing rescue $!.kind == :name or raise
        p matrix.to_a, matrix[0].to_bytes.unpack('f*')
      end
    RUBY
  end

  def test_a_child_forked_before_first_use_works
    assert_equal "[0, 0]\n", output_of("Process.wait(fork { p Polykern.eval('int[2]').to_a })")
  end

  def test_a_child_forked_later_gets_its_own_default_context_and_spares_its_parent
    own = Polykern.context.backend == 'cpu' ? '[0]' : ':driver'
    assert_equal ":state\n#{own}\ntrue\ntrue\n", output_of(<<~RUBY)
      inherited = Polykern.context
      #{SLOW}; slow.start(0.2)
      waiter = Thread.new { slow.done? }
      Thread.pass until waiter.stop?
      child = fork do
        slow.done? rescue p $!.kind
        p((Polykern.DeviceArray('int', 1).to_a rescue $!.kind))
        inherited.close
      end
      p Process.wait2(child).last.success?, waiter.value
    RUBY
  end

  {
    'at_exit' => ['crash.call(Polykern)', 1, 1],
    'in_a_dropped_context' =>
      ['Thread.new { crash.call(Polykern::Context.new) && nil }.join; GC.start', 1, 1],
    'with_a_status_of_its_own' => ['crash.call(Polykern); exit 3', 3, 1],
    'that_was_rescued' => ['crash.call(Polykern); Polykern.synchronize rescue nil', 0, 0]
  }.each do |name, (ending, status, reports)|
    define_method("test_the_exit_status_of_a_fault_#{name}") do
      _, errors, process = run_ruby('--disable-gems', '-r', 'polykern', '-e', <<~RUBY)
        source = '__global__ void k() { __trap(); }'
        crash = ->(context) { context.buildkernel(source, 'k').call(1, 1).call }
        #{ending}
      RUBY
      assert_equal [status, reports], [process.exitstatus, errors.scan(/^polykern: /).size]
    end
  end
end
