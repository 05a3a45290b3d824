# frozen_string_literal: true

# What launches, elements and copies cost from Ruby. See docs/internals/benchmarks.md.
require 'polykern'

def timed(measure)
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  yield
  puts "#{measure} #{Process.clock_gettime(Process::CLOCK_MONOTONIC) - start}"
end

def check(measure, actual, expected)
  abort "#{measure}: got #{actual}, not #{expected}" unless actual == expected
end

def time_launches(bump, rounds, launches)
  x = Polykern.DeviceArray('double', 32)
  rounds.times do |round|
    timed('launch') do
      launches.times { bump.call(x) }
      Polykern.synchronize
    end
    check('launch', x[31], (round + 1) * launches)
  end
end

def time_elements(rounds, count)
  x = Polykern.DeviceArray('double', count)
  rounds.times do |round|
    timed('set') { count.times { |i| x[i] = i + round } }
    check('set', x[-1], count - 1 + round)
    total = 0.0
    timed('get') { count.times { |i| total += x[i] } }
    check('get', total, (count * (count - 1) / 2) + (count * round))
  end
end

def time_copies_in(bump, rounds, array)
  source = String.new(capacity: 8 * array.size)
  (0...array.size).each_slice(65_536) { |numbers| numbers.pack('d*', buffer: source) }
  rounds.times do
    timed('copy-in') do
      array.copyFrom(source)
      bump.call(array)
      Polykern.synchronize
    end
    check('copy-in', [array[0], array[-1]], [1, array.size - 1])
  end
end

def time_copies_out(bump, rounds, array)
  target = [-1.0].pack('d') * array.size
  rounds.times do |round|
    bump.call(array)
    Polykern.synchronize
    timed('copy-out') { array.copyTo(target) }
    check('copy-out', target.unpack("d@#{target.bytesize - 8}d"), [round + 2, array.size - 1])
  end
end

rounds, launches, elements, doubles = ARGV.drop(1).map { |text| Integer(text) }
bump = Polykern.buildkernel(ARGV.first, 'bump').call(1, 32)
time_launches(bump, rounds, launches)
time_elements(rounds, elements)
array = Polykern.DeviceArray('double', doubles)
time_copies_in(bump, rounds, array)
time_copies_out(bump, rounds, array)
