# PIPELINE DEFINITION
# Name: trapline
# Description: Train the active arms of a trapline project, and promote the first if it passes the gate.
# Inputs:
#    branch: str [Default: '']
#    repository: str
components:
  comp-audit:
    executorLabel: exec-audit
    inputDefinitions:
      artifacts:
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        located:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-augment:
    executorLabel: exec-augment
    inputDefinitions:
      artifacts:
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        located:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-close:
    executorLabel: exec-close
    inputDefinitions:
      parameters:
        job:
          parameterType: STRING
        status:
          isOptional: true
          parameterType: TASK_FINAL_STATUS
  comp-evaluate:
    executorLabel: exec-evaluate
    inputDefinitions:
      artifacts:
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-exit-handler-1:
    dag:
      tasks:
        augment:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-augment
          dependentTasks:
          - ingest
          - locate
          - resolve
          inputs:
            artifacts:
              catalog:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: ingest
              located:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: locate
            parameters:
              settings:
                taskOutputParameter:
                  outputParameterKey: data_settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: augment
        for-loop-2:
          componentRef:
            name: comp-for-loop-2
          dependentTasks:
          - augment
          - ingest
          - locate
          - resolve
          - split
          - teach
          inputs:
            artifacts:
              pipelinechannel--augment-out:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: augment
              pipelinechannel--ingest-out:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: ingest
              pipelinechannel--locate-out:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: locate
              pipelinechannel--split-out:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: split
              pipelinechannel--teach-out:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: teach
            parameters:
              pipelinechannel--resolve-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: resolve
          parameterIterator:
            itemInput: pipelinechannel--resolve-Output-loop-item
            items:
              inputParameter: pipelinechannel--resolve-Output
          taskInfo:
            name: for-loop-2
        ingest:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-ingest
          dependentTasks:
          - resolve
          inputs:
            parameters:
              data:
                taskOutputParameter:
                  outputParameterKey: data
                  producerTask: resolve
              settings:
                taskOutputParameter:
                  outputParameterKey: ingest_settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: ingest
        locate:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-locate
          dependentTasks:
          - ingest
          - resolve
          - split
          inputs:
            artifacts:
              catalog:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: ingest
              splits:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: split
            parameters:
              settings:
                taskOutputParameter:
                  outputParameterKey: locate_settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: locate
        promote:
          cachingOptions: {}
          componentRef:
            name: comp-promote
          dependentTasks:
          - for-loop-2
          - ingest
          - register
          - resolve
          - split
          inputs:
            artifacts:
              audit:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--audit-out
                  producerTask: for-loop-2
              catalog:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: ingest
              evaluation:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--evaluate-out
                  producerTask: for-loop-2
              export:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--export-out
                  producerTask: for-loop-2
              model:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--train-out
                  producerTask: for-loop-2
              registration:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: register
              splits:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: split
            parameters:
              settings:
                taskOutputParameter:
                  outputParameterKey: settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: promote
        register:
          cachingOptions: {}
          componentRef:
            name: comp-register
          dependentTasks:
          - for-loop-2
          - locate
          - resolve
          - split
          - validate
          inputs:
            artifacts:
              audit:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--audit-out
                  producerTask: for-loop-2
              evaluation:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--evaluate-out
                  producerTask: for-loop-2
              export:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--export-out
                  producerTask: for-loop-2
              located:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: locate
              model:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--train-out
                  producerTask: for-loop-2
              splits:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: split
              validation:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: validate
            parameters:
              commit:
                taskOutputParameter:
                  outputParameterKey: commit
                  producerTask: resolve
              settings:
                taskOutputParameter:
                  outputParameterKey: settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: register
        report:
          cachingOptions: {}
          componentRef:
            name: comp-report
          dependentTasks:
          - augment
          - for-loop-2
          - ingest
          - locate
          - promote
          - register
          - resolve
          - split
          - validate
          inputs:
            artifacts:
              audit:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--audit-out
                  producerTask: for-loop-2
              augmented:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: augment
              catalog:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: ingest
              evaluation:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--evaluate-out
                  producerTask: for-loop-2
              export:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--export-out
                  producerTask: for-loop-2
              located:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: locate
              model:
                taskOutputArtifact:
                  outputArtifactKey: pipelinechannel--train-out
                  producerTask: for-loop-2
              promotion:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: promote
              registration:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: register
              splits:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: split
              validation:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: validate
            parameters:
              settings:
                taskOutputParameter:
                  outputParameterKey: settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: report
        resolve:
          cachingOptions: {}
          componentRef:
            name: comp-resolve
          inputs:
            parameters:
              branch:
                componentInputParameter: pipelinechannel--branch
              job:
                runtimeValue:
                  constant: '{{$.pipeline_job_uuid}}'
              repository:
                componentInputParameter: pipelinechannel--repository
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: resolve
        split:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-split
          dependentTasks:
          - resolve
          - validate
          inputs:
            artifacts:
              validation:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: validate
            parameters:
              cameras_csv:
                taskOutputParameter:
                  outputParameterKey: cameras
                  producerTask: resolve
              settings:
                taskOutputParameter:
                  outputParameterKey: data_settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: split
        teach:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-teach
          dependentTasks:
          - augment
          - ingest
          - locate
          - resolve
          - split
          inputs:
            artifacts:
              augmented:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: augment
              catalog:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: ingest
              located:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: locate
              splits:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: split
            parameters:
              settings:
                taskOutputParameter:
                  outputParameterKey: teacher_settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: teach
        validate:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-validate
          dependentTasks:
          - ingest
          - resolve
          inputs:
            artifacts:
              catalog:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: ingest
            parameters:
              settings:
                taskOutputParameter:
                  outputParameterKey: data_settings
                  producerTask: resolve
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: validate
    inputDefinitions:
      parameters:
        pipelinechannel--branch:
          parameterType: STRING
        pipelinechannel--repository:
          parameterType: STRING
  comp-export:
    executorLabel: exec-export
    inputDefinitions:
      artifacts:
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        located:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-for-loop-2:
    dag:
      outputs:
        artifacts:
          pipelinechannel--audit-out:
            artifactSelectors:
            - outputArtifactKey: out
              producerSubtask: audit
          pipelinechannel--evaluate-out:
            artifactSelectors:
            - outputArtifactKey: out
              producerSubtask: evaluate
          pipelinechannel--export-out:
            artifactSelectors:
            - outputArtifactKey: out
              producerSubtask: export
          pipelinechannel--train-out:
            artifactSelectors:
            - outputArtifactKey: out
              producerSubtask: train
      tasks:
        audit:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-audit
          dependentTasks:
          - evaluate
          - train
          inputs:
            artifacts:
              catalog:
                componentInputArtifact: pipelinechannel--ingest-out
              evaluation:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: evaluate
              located:
                componentInputArtifact: pipelinechannel--locate-out
              model:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: train
              splits:
                componentInputArtifact: pipelinechannel--split-out
            parameters:
              settings:
                componentInputParameter: pipelinechannel--resolve-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: audit
        evaluate:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-evaluate
          dependentTasks:
          - train
          inputs:
            artifacts:
              catalog:
                componentInputArtifact: pipelinechannel--ingest-out
              model:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: train
              splits:
                componentInputArtifact: pipelinechannel--split-out
            parameters:
              settings:
                componentInputParameter: pipelinechannel--resolve-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: evaluate
        export:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-export
          dependentTasks:
          - train
          inputs:
            artifacts:
              catalog:
                componentInputArtifact: pipelinechannel--ingest-out
              located:
                componentInputArtifact: pipelinechannel--locate-out
              model:
                taskOutputArtifact:
                  outputArtifactKey: out
                  producerTask: train
              splits:
                componentInputArtifact: pipelinechannel--split-out
            parameters:
              settings:
                componentInputParameter: pipelinechannel--resolve-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: export
        train:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-train
          inputs:
            artifacts:
              augmented:
                componentInputArtifact: pipelinechannel--augment-out
              catalog:
                componentInputArtifact: pipelinechannel--ingest-out
              located:
                componentInputArtifact: pipelinechannel--locate-out
              splits:
                componentInputArtifact: pipelinechannel--split-out
              teachers:
                componentInputArtifact: pipelinechannel--teach-out
            parameters:
              settings:
                componentInputParameter: pipelinechannel--resolve-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: train
    inputDefinitions:
      artifacts:
        pipelinechannel--augment-out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--ingest-out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--locate-out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--split-out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--teach-out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--resolve-Output:
          parameterType: LIST
        pipelinechannel--resolve-Output-loop-item:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        pipelinechannel--audit-out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isArtifactList: true
        pipelinechannel--evaluate-out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isArtifactList: true
        pipelinechannel--export-out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
        pipelinechannel--train-out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
  comp-ingest:
    executorLabel: exec-ingest
    inputDefinitions:
      parameters:
        data:
          parameterType: STRING
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-locate:
    executorLabel: exec-locate
    inputDefinitions:
      artifacts:
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-promote:
    executorLabel: exec-promote
    inputDefinitions:
      artifacts:
        audit:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isArtifactList: true
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isArtifactList: true
        export:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
        registration:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        audit:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isArtifactList: true
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isArtifactList: true
        export:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
        located:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        validation:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        commit:
          parameterType: STRING
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-report:
    executorLabel: exec-report
    inputDefinitions:
      artifacts:
        audit:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isArtifactList: true
        augmented:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isArtifactList: true
        export:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
        located:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
        promotion:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        registration:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        validation:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        page:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
  comp-resolve:
    executorLabel: exec-resolve
    inputDefinitions:
      parameters:
        branch:
          parameterType: STRING
        job:
          parameterType: STRING
        repository:
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
        cameras:
          parameterType: STRING
        commit:
          parameterType: STRING
        data:
          parameterType: STRING
        data_settings:
          parameterType: STRING
        ingest_settings:
          parameterType: STRING
        locate_settings:
          parameterType: STRING
        settings:
          parameterType: STRING
        teacher_settings:
          parameterType: STRING
  comp-split:
    executorLabel: exec-split
    inputDefinitions:
      artifacts:
        validation:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        cameras_csv:
          parameterType: STRING
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-teach:
    executorLabel: exec-teach
    inputDefinitions:
      artifacts:
        augmented:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        located:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      artifacts:
        augmented:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        located:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        splits:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        teachers:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-validate:
    executorLabel: exec-validate
    inputDefinitions:
      artifacts:
        catalog:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        settings:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-audit:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - audit
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef audit(\n    settings: str,\n    catalog: Input[Dataset],\n  \
          \  splits: Input[Dataset],\n    located: Input[Dataset],\n    model: Input[Model],\n\
          \    evaluation: Input[Artifact],\n    out: Output[Artifact],\n):\n    from\
          \ trapline.cluster import tasks\n\n    tasks.run(\n        \"audit\", settings,\
          \ out, catalog=catalog, splits=splits, located=located, model=model, evaluation=evaluation\n\
          \    )\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 4.0
          memoryLimit: 16.0
          memoryRequest: 16.0
          resourceCpuRequest: '4'
          resourceMemoryLimit: 16G
          resourceMemoryRequest: 16G
    exec-augment:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - augment
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef augment(settings: str, catalog: Input[Dataset], located: Input[Dataset],\
          \ out: Output[Dataset]):\n    from trapline.cluster import tasks\n\n   \
          \ tasks.run(\"augment\", settings, out, catalog=catalog, located=located)\n\
          \n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 1.0
          memoryRequest: 2.0
          resourceCpuRequest: '1'
          resourceMemoryRequest: 2G
    exec-close:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - close
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef close(status: dsl.PipelineTaskFinalStatus, job: str):\n    \"\
          \"\"After a failure, close the MLflow run and tell the webhook.\"\"\"\n\
          \    from trapline.cluster import tasks\n\n    tasks.close(status.state,\
          \ job)\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 1.0
          memoryRequest: 2.0
          resourceCpuRequest: '1'
          resourceMemoryRequest: 2G
    exec-evaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - evaluate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef evaluate(\n    settings: str, catalog: Input[Dataset], splits:\
          \ Input[Dataset], model: Input[Model], out: Output[Artifact]\n):\n    from\
          \ trapline.cluster import tasks\n\n    tasks.run(\"evaluate\", settings,\
          \ out, catalog=catalog, splits=splits, model=model)\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 4.0
          memoryLimit: 16.0
          memoryRequest: 16.0
          resourceCpuRequest: '4'
          resourceMemoryLimit: 16G
          resourceMemoryRequest: 16G
    exec-export:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - export
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef export(\n    settings: str,\n    catalog: Input[Dataset],\n \
          \   splits: Input[Dataset],\n    located: Input[Dataset],\n    model: Input[Model],\n\
          \    out: Output[Model],\n):\n    from trapline.cluster import tasks\n\n\
          \    tasks.run(\"export\", settings, out, catalog=catalog, splits=splits,\
          \ located=located, model=model)\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 4.0
          memoryLimit: 16.0
          memoryRequest: 16.0
          resourceCpuRequest: '4'
          resourceMemoryLimit: 16G
          resourceMemoryRequest: 16G
    exec-ingest:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - ingest
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef ingest(settings: str, data: str, out: Output[Dataset]):\n   \
          \ from trapline.cluster import tasks\n\n    tasks.run(\"ingest\", settings,\
          \ out, data=data)\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 1.0
          memoryRequest: 2.0
          resourceCpuRequest: '1'
          resourceMemoryRequest: 2G
    exec-locate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - locate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef locate(settings: str, catalog: Input[Dataset], splits: Input[Dataset],\
          \ out: Output[Dataset]):\n    from trapline.cluster import tasks\n\n   \
          \ tasks.run(\"locate\", settings, out, catalog=catalog, splits=splits)\n\
          \n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 4.0
          memoryLimit: 16.0
          memoryRequest: 16.0
          resourceCpuRequest: '4'
          resourceMemoryLimit: 16G
          resourceMemoryRequest: 16G
    exec-promote:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - promote
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef promote(\n    settings: str,\n    catalog: Input[Dataset],\n\
          \    splits: Input[Dataset],\n    model: Input[list[Model]],\n    evaluation:\
          \ Input[list[Artifact]],\n    audit: Input[list[Artifact]],\n    export:\
          \ Input[list[Model]],\n    registration: Input[Artifact],\n    out: Output[Artifact],\n\
          ):\n    from trapline.cluster import tasks\n\n    tasks.run(\n        \"\
          promote\",\n        settings,\n        out,\n        catalog=catalog,\n\
          \        splits=splits,\n        model=model,\n        evaluation=evaluation,\n\
          \        audit=audit,\n        export=export,\n        registration=registration,\n\
          \    )\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 4.0
          memoryLimit: 16.0
          memoryRequest: 16.0
          resourceCpuRequest: '4'
          resourceMemoryLimit: 16G
          resourceMemoryRequest: 16G
    exec-register:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register(\n    settings: str,\n    commit: str,\n    validation:\
          \ Input[Dataset],\n    splits: Input[Dataset],\n    located: Input[Dataset],\n\
          \    model: Input[list[Model]],\n    evaluation: Input[list[Artifact]],\n\
          \    audit: Input[list[Artifact]],\n    export: Input[list[Model]],\n  \
          \  out: Output[Artifact],\n):\n    from trapline.cluster import tasks\n\n\
          \    tasks.run(\n        \"register\",\n        settings,\n        out,\n\
          \        commit=commit,\n        validation=validation,\n        splits=splits,\n\
          \        located=located,\n        model=model,\n        evaluation=evaluation,\n\
          \        audit=audit,\n        export=export,\n    )\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 1.0
          memoryRequest: 2.0
          resourceCpuRequest: '1'
          resourceMemoryRequest: 2G
    exec-report:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - report
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef report(\n    settings: str,\n    catalog: Input[Dataset],\n \
          \   splits: Input[Dataset],\n    validation: Input[Dataset],\n    located:\
          \ Input[Dataset],\n    augmented: Input[Dataset],\n    model: Input[list[Model]],\n\
          \    evaluation: Input[list[Artifact]],\n    audit: Input[list[Artifact]],\n\
          \    export: Input[list[Model]],\n    registration: Input[Artifact],\n \
          \   promotion: Input[Artifact],\n    out: Output[Artifact],\n    page: Output[HTML],\n\
          \    metrics: Output[Metrics],\n):\n    from trapline.cluster import tasks\n\
          \n    tasks.run(\n        \"report\",\n        settings,\n        out,\n\
          \        catalog=catalog,\n        splits=splits,\n        validation=validation,\n\
          \        located=located,\n        augmented=augmented,\n        model=model,\n\
          \        evaluation=evaluation,\n        audit=audit,\n        export=export,\n\
          \        registration=registration,\n        promotion=promotion,\n    )\n\
          \    tasks.show(out, page, metrics)\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 1.0
          memoryRequest: 2.0
          resourceCpuRequest: '1'
          resourceMemoryRequest: 2G
    exec-resolve:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - resolve
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef resolve(\n    repository: str,\n    branch: str,\n    job: str,\n\
          \    commit: OutputPath(str),\n    data: OutputPath(str),\n    cameras:\
          \ OutputPath(str),\n    ingest_settings: OutputPath(str),\n    data_settings:\
          \ OutputPath(str),\n    locate_settings: OutputPath(str),\n    settings:\
          \ OutputPath(str),\n    teacher_settings: OutputPath(str),\n) -> list[str]:\n\
          \    \"\"\"Turn the branch into the data's hash, the settings, and those\
          \ of each active arm.\"\"\"\n    from trapline.cluster import tasks\n\n\
          \    return tasks.resolve(\n        repository,\n        branch,\n     \
          \   job,\n        commit=commit,\n        data=data,\n        cameras=cameras,\n\
          \        ingest_settings=ingest_settings,\n        data_settings=data_settings,\n\
          \        locate_settings=locate_settings,\n        settings=settings,\n\
          \        teacher_settings=teacher_settings,\n    )\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 1.0
          memoryRequest: 2.0
          resourceCpuRequest: '1'
          resourceMemoryRequest: 2G
    exec-split:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - split
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef split(settings: str, validation: Input[Dataset], cameras_csv:\
          \ str, out: Output[Dataset]):\n    from trapline.cluster import tasks\n\n\
          \    tasks.run(\"split\", settings, out, validation=validation, cameras_csv=cameras_csv)\n\
          \n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 1.0
          memoryRequest: 2.0
          resourceCpuRequest: '1'
          resourceMemoryRequest: 2G
    exec-teach:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - teach
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef teach(\n    settings: str,\n    catalog: Input[Dataset],\n  \
          \  splits: Input[Dataset],\n    located: Input[Dataset],\n    augmented:\
          \ Input[Dataset],\n    out: Output[Model],\n):\n    \"\"\"Train the arms\
          \ that others learn from.\"\"\"\n    from trapline.cluster import tasks\n\
          \n    tasks.teach(settings, out, catalog=catalog, splits=splits, located=located,\
          \ augmented=augmented)\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 4.0
          memoryLimit: 16.0
          memoryRequest: 16.0
          resourceCpuRequest: '4'
          resourceMemoryLimit: 16G
          resourceMemoryRequest: 16G
    exec-train:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train(\n    settings: str,\n    catalog: Input[Dataset],\n  \
          \  splits: Input[Dataset],\n    located: Input[Dataset],\n    augmented:\
          \ Input[Dataset],\n    teachers: Input[Model],\n    out: Output[Model],\n\
          ):\n    from trapline.cluster import tasks\n\n    tasks.train(settings,\
          \ out, teachers, catalog=catalog, splits=splits, located=located, augmented=augmented)\n\
          \n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 4.0
          memoryLimit: 16.0
          memoryRequest: 16.0
          resourceCpuRequest: '4'
          resourceMemoryLimit: 16G
          resourceMemoryRequest: 16G
    exec-validate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - validate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef validate(settings: str, catalog: Input[Dataset], out: Output[Dataset]):\n\
          \    from trapline.cluster import tasks\n\n    tasks.run(\"validate\", settings,\
          \ out, catalog=catalog)\n\n"
        image: trapline:0.1.0
        resources:
          cpuRequest: 1.0
          memoryRequest: 2.0
          resourceCpuRequest: '1'
          resourceMemoryRequest: 2G
pipelineInfo:
  description: Train the active arms of a trapline project, and promote the first
    if it passes the gate.
  name: trapline
root:
  dag:
    tasks:
      close:
        cachingOptions: {}
        componentRef:
          name: comp-close
        dependentTasks:
        - exit-handler-1
        inputs:
          parameters:
            job:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            status:
              taskFinalStatus:
                producerTask: exit-handler-1
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: close
        triggerPolicy:
          strategy: ALL_UPSTREAM_TASKS_COMPLETED
      exit-handler-1:
        componentRef:
          name: comp-exit-handler-1
        inputs:
          parameters:
            pipelinechannel--branch:
              componentInputParameter: branch
            pipelinechannel--repository:
              componentInputParameter: repository
        taskInfo:
          name: exit-handler-1
  inputDefinitions:
    parameters:
      branch:
        defaultValue: ''
        isOptional: true
        parameterType: STRING
      repository:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-audit:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-augment:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
        exec-close:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: TRAPLINE_WEBHOOK_URL
              secretKey: TRAPLINE_WEBHOOK_URL
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-evaluate:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-export:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
        exec-ingest:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-locate:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-promote:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: TRAPLINE_WEBHOOK_URL
              secretKey: TRAPLINE_WEBHOOK_URL
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-register:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-report:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
        exec-resolve:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: TRAPLINE_GIT_TOKEN
              secretKey: TRAPLINE_GIT_TOKEN
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-split:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-teach:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-train:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            optional: false
            secretName: trapline
            secretNameParameter:
              runtimeValue:
                constant: trapline
        exec-validate:
          configMapAsEnv:
          - configMapName: trapline
            configMapNameParameter:
              runtimeValue:
                constant: trapline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: TRAPLINE_STORE
              envVar: TRAPLINE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          podMetadata:
            labels:
              app.kubernetes.io/name: trapline-task
