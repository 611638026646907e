require "json"

# What one checkout knows of its own lock.
class Truth
  ActiveSupport::Notifications.subscribe("sql.active_record") { |*, payload| @@statement = payload[:sql] }

  def initialize
    @facts = { asked: Time.now.to_f, released: 0 }
  end

  # Is called on the line after the one that took the lock.
  def granted
    place = caller_locations(1, 1).first
    @facts.merge!(granted: Time.now.to_f, line: "#{place.path.delete_prefix("#{Dir.pwd}/")}:#{place.lineno - 1}", statement: @@statement)
  end

  def pause
    report
    sleep Float(ENV.fetch("HOLD"))
  end

  def released
    @facts[:released] = Time.now.to_f
    report
  end

  private

  def report
    puts JSON.generate(@facts)
    $stdout.flush
  end
end
