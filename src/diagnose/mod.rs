//! A captured handshake beside the model, and the causes of its time.
