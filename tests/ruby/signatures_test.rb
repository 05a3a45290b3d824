# frozen_string_literal: true

require 'polykern/polyglot'
require 'rbs'
require_relative 'helper'

class SignaturesTest < Minitest::Test
  include Subprocess

  SIGNATURES = File.join(ROOT, 'bindings/ruby/sig')

  def declarations
    parsed = RBS::Parser.parse_signature(File.read(File.join(SIGNATURES, 'polykern.rbs')))
    top = parsed.last.is_a?(Array) ? parsed.last : parsed # Later versions give more.
    inner = top.first.members.select { |member| member.respond_to?(:members) }
    top.to_h { [Object.const_get(_1.name.name), _1] }
       .merge(inner.to_h { [Polykern.const_get(_1.name.name), _1] })
  end

  def test_the_signatures_name_exactly_the_public_surface
    modules = Polykern.constants.map { Polykern.const_get(_1) }.grep(Module)
    assert_equal [Polykern, Polyglot, *modules].sort_by(&:name), declarations.keys.sort_by(&:name)
    declarations.each do |owner, declaration|
      declared = declaration.members.select { _1.respond_to?(:kind) }.map(&:name) - [:initialize]
      defined = owner.public_instance_methods(false) + owner.singleton_methods(false)
      assert_equal defined.sort, declared.sort, owner
    end
  end

  # RBS wraps every method, and checks its arguments and result.
  def test_calls_agree_with_the_signatures
    env = { 'RBS_TEST_TARGET' => 'Polykern::*', 'RBS_TEST_OPT' => "-I #{SIGNATURES}",
            'RBS_TEST_LOGLEVEL' => 'error' }
    program = <<~RUBY
      load #{File.join(ROOT, 'examples/saxpy.rb').dump}
      Polykern::Context.open do |context|
        a = context.array([1, 2], 'int', order: :F)
        a.copyFrom(Polykern::Buffer.new(a.to_bytes, a.type, *a.shape))
        a.copyTo([0], 1)
        [a.size, a.length, a.members, a.inspect, a.hash, a == a, a.callable?, a[:free].to_proc].size
        [a.each.size, a[(0..1) % 2], context.stats, context.synchronize, context.closed?].size
        begin
          a.copyTo([0], 1.0)
        rescue RBS::Test::Tester::TypeError
          puts 'checked'
        end
      end
    RUBY
    output, errors, status = run_ruby('-W0', '-r', 'rbs/test/setup', '-e', program, env:)
    assert_predicate status, :success?, errors
    assert_includes output, 'checked'
  end
end
