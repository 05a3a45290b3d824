# frozen_string_literal: true

require 'timeout'
require_relative 'helper'
require_relative 'slow'

class ThreadsTest < ContextTest
  def slow = @slow ||= Slow.new(context)

  def ticks_during
    ticks = 0
    ticker = Thread.new { loop { ticks += 1 if sleep 0.002 } }
    yield
    ticks
  ensure
    ticker.kill.join
  end

  # The block must end a wait sooner than the kernel then takes to finish.
  def assert_ends_early(&)
    slow.start(0.8)
    interrupted = Slow.seconds(&)
    remaining = Slow.seconds { assert_predicate slow, :done? }
    assert_operator interrupted, :<, remaining
  end

  def waiting_thread(&) = Thread.new(&).tap { |thread| Thread.pass until thread.stop? }

  def test_other_threads_run_during_a_wait
    [-> { slow.done? }, -> { context.synchronize }, -> { context.close }].each do |wait|
      slow.start(0.2)
      assert_operator ticks_during(&wait), :>=, 5
    end
  end

  def test_other_threads_run_during_a_compile
    source = "#include <cuda_fp16.h>\n__global__ void k() {} // #{rand}"
    assert_operator ticks_during { context.buildkernel(source, 'k') }, :>=, 3
  end

  def test_a_busy_thread_does_not_slow_element_access
    array = context.array([1] * 1000, :int32)
    busy = Thread.new { loop { nil } }
    # Giving up the GVL would cost 100 ms each time.
    assert_equal 1000, Timeout.timeout(10) { array.sum }
  ensure
    busy.kill.join
  end

  def test_timeout_ends_a_wait
    assert_ends_early { assert_raises(Timeout::Error) { Timeout.timeout(0.02) { slow.done? } } }
  end

  def test_kill_ends_a_wait
    assert_ends_early { assert_nil waiting_thread { slow.done? }.kill.value }
  end

  def test_ctrl_c_ends_a_wait
    previous = trap('INT', 'DEFAULT')
    assert_ends_early do
      Thread.new { Process.kill('INT', Process.pid) if sleep 0.02 }
      assert_raises(Interrupt) { context.synchronize }
    end
  ensure
    trap('INT', previous)
  end

  def test_a_signal_handler_may_use_polykern_during_a_wait
    other = context.eval('int[1]')
    previous = trap('USR1') { other[0] = 7 }
    slow.start(0.2)
    Thread.new { Process.kill('USR1', Process.pid) if sleep 0.02 }
    assert_equal [true, 7], [slow.done?, other[0]]
  ensure
    trap('USR1', previous)
  end

  def test_closing_while_another_thread_waits
    slow.start(0.2)
    waiter = waiting_thread { slow.done? }
    context.close
    assert waiter.value
    assert_fails(:state) { slow.done? }
  end

  def test_threads_share_a_context_while_they_are_interrupted
    add = context.buildkernel('__global__ void add(int *x) { atomicAdd(x, 1); }', 'add').call(1, 1)
    total = context.eval('int[1]')
    reader = Thread.handle_interrupt(RuntimeError => :never) do
      Thread.new do
        loop do
          Thread.handle_interrupt(RuntimeError => :immediate) { total.copyTo([0]) }
        rescue RuntimeError
          next
        ensure
          Thread.pass
        end
      end
    end
    adders = Array.new(3) do
      Thread.new { 200.times { add.call(total) && total[0] && reader.raise('stop') } }
    end
    adders.each(&:join)
    reader.kill.join
    assert_equal 600, total[0]
  end
end
