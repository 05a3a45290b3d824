# frozen_string_literal: true

# Runs the cases that every host language shares. tests/conformance/README.md has the format.
require 'json'
require_relative 'helper'

class ConformanceTest < Minitest::Test
  Thrown = Class.new(StandardError)
  DIRECTIVES = { 'int32' => 'l*', 'float32' => 'f*', 'float64' => 'd*' }.freeze

  paths = Dir[File.join(ROOT, 'tests/conformance/cases/*.json')]
  raise 'there are no cases' if paths.empty?

  paths.each do |path|
    suite = JSON.parse(File.read(path, encoding: 'UTF-8'))
    raise "#{path} has an unknown version" unless suite['version'] == 1

    suite['cases'].each do |example|
      define_method("test_#{File.basename(path, '.json')}: #{example['name']}") { play(example) }
    end
  end

  private

  def play(example)
    Polykern::Context.open(**example.fetch('options', {})) do |context|
      @context = context
      @variables = { 'CU' => context.eval('CU') }
      example['steps'].each do |step|
        evaluate(step)
      rescue Minitest::Assertion, StandardError => e
        raise e.exception("#{e.message}\nin #{step.to_json}")
      end
    end
  end

  def evaluate(expression)
    case expression
    in String if expression.start_with?('$') then @variables.fetch(expression[1..])
    in Hash then expression.to_h { |name, value| [name.to_sym, evaluate(value)] }
    in ['int', text] then Integer(text)
    in ['float', text] then float(text)
    in ['let', name, value] then @variables[name] = evaluate(value)
    in ['slice', array, *ranges] then evaluate(array)[*ranges.map { |each| range(*each) }]
    in ['function', names, body] then ->(*values) { bind(names, values) && evaluate(body) }
    in ['repeat', name, count, *steps]
      count.times { |turn| steps.each { |step| bind([name], [turn]) && evaluate(step) } }
    in ['fails', kind, fragment, step] then fails(kind, fragment) { evaluate(step) }
    in [operation, *operands] then apply([operation, *operands.map { |each| evaluate(each) }])
    else expression
    end
  end

  def apply(operation)
    case operation
    in ['text', *lines] then lines.join("\n")
    in ['list' | 'positions', *items] then items
    in ['position', number] then number
    in ['complex', real, imaginary] then Complex(real, imaginary)
    in ['eval', source] then @context.eval(source)
    in ['call', function, *arguments] then function.call(*arguments)
    in ['keywords', function, record, *arguments] then function.call(*arguments, **record)
    in ['member', Polykern::Tuple => tuple, name] then tuple.public_send(name)
    in ['member', value, name] then value[name]
    in ['invoke', value, name, *arguments] then value.public_send(name, *arguments)
    in ['length', sequence] then sequence.length
    in ['get', Array => list, index] then list.fetch(index) { raise Polykern::BoundsError }
    in ['get', sequence, *indices] then sequence[*indices]
    in ['set', array, *indices, item] then array[*indices] = item
    in ['assign', array, source] then array[0..] = source
    in ['select', array, *keys] then array[*keys.map { _1 || (0..) }]
    in ['store', array, source, *keys] then array[*keys.map { _1 || (0..) }] = source
    in ['items', sequence] then sequence.each.to_a
    in ['write', array, type, *numbers] then array.copyFrom(dense(numbers, type))
    in ['read', array, type] then read(array, type)
    in ['throw', message] then raise(@thrown = Thrown.new(message))
    in ['synchronize'] then @context.synchronize
    in ['stat', name] then @context.stats.fetch(name.to_sym)
    in ['close'] then @context.close
    in ['same', actual, expected] then same(actual, expected)
    end
  end

  def float(text)
    { 'nan' => Float::NAN, 'inf' => Float::INFINITY, '-inf' => -Float::INFINITY }[text] ||
      Float(text)
  end

  def range(start, count, step) = (start..start + ((count - 1) * step)).step(step)
  def dense(numbers, type) = Polykern::Buffer.new(numbers.pack(DIRECTIVES.fetch(type)), type)

  def bind(names, values)
    assert_equal names.size, values.size
    @variables.update(names.zip(values).to_h)
  end

  def read(array, type)
    target = dense([0] * array.size, type)
    array.copyTo(target)
    target.string.unpack(DIRECTIVES.fetch(type))
  end

  def fails(kind, fragment, &)
    error = assert_raises(kind == 'host' ? Thrown : Polykern::Error, &)
    kind == 'host' ? assert_same(@thrown, error) : assert_equal(kind.to_sym, error.kind)
    assert_includes error.message, fragment
  end

  def same(actual, expected)
    case expected
    in Array
      assert_equal expected.size, actual.size
      actual.zip(expected) { |pair| same(*pair) }
    in Float if expected.nan? then assert_predicate actual, :nan?
    in nil then assert_nil actual
    else assert_equal expected, actual
    end
  end
end
