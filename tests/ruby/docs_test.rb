# frozen_string_literal: true

require_relative 'helper'

class DocsTest < Minitest::Test
  include Subprocess

  # The page's examples are one program, in which each `# =>` is checked.
  def test_the_examples_give_what_they_say
    page = File.read(File.join(ROOT, 'docs/guide/ruby.md'), encoding: 'UTF-8')
    program = page.scan(/^```ruby\n(.*?)^```/m).join
    claims = program.scan(/# => (.*)/).flatten
    refute_empty claims
    assert_equal claims, output_of(program.gsub(/^(.*)# => .*/, 'p((\1))')).lines(chomp: true)
  end

  def test_the_benchmark_follows_the_protocol
    source = '__global__ void bump(double *x) { x[threadIdx.x] += 1; }'
    program = File.join(ROOT, 'benchmarks/languages/bench.rb')
    output, errors, status = run_ruby(program, source, *%w[2 10 100 1000])
    assert_predicate status, :success?, errors
    assert_equal %w[launch set get copy-in copy-out].to_h { [_1, 2] }, output.scan(/^\S+/).tally
  end
end
