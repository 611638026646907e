require "marginalia"

def tag_statements
  Marginalia.application_name = "shop"
  Marginalia::Comment.components = [:application, :line]
  Marginalia::Comment.lines_to_ignore = %r{^/usr/|/gems/}
  Marginalia::Comment.prepend_comment = true
  ActiveRecord::ConnectionAdapters::Mysql2Adapter.include Marginalia::ActiveRecordInstrumentation
end
