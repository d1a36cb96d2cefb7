"""One public function for each thing that a user asks for."""
